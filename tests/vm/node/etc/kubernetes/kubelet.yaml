apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: systemd
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
resolvConf: ""
# The disk is small, and nothing could be pulled again.
evictionHard: {memory.available: 10Mi}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
runtimeRequestTimeout: 10m
