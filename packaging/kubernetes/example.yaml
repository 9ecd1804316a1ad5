# SPDX-License-Identifier: MIT
# An unchanged image that opts in, with one variable and three read-only volumes.
apiVersion: v1
kind: Pod
metadata:
  name: example
spec:
  automountServiceAccountToken: false
  containers:
    - name: perl
      image: docker.io/library/debian:trixie-slim
      # Perl calls getuid() for each use of $<.
      command:
        - perl
        - -e
        - '$SIG{TERM} = sub { exit }; while (1) { $< == 1000 or die for 1 .. 20000; sleep 1 }'
      env:
        - {name: LD_PRELOAD, value: /usr/lib/bysyscall/libbysyscall.so}
      securityContext:
        runAsUser: 1000
        runAsGroup: 1000
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: bysyscall-public, mountPath: /run/bysyscall-broker/bpf/public, readOnly: true}
        - {name: bysyscall-socket, mountPath: /run/bysyscall-broker/socket, readOnly: true}
        - {name: bysyscall-libraries, mountPath: /usr/lib/bysyscall, readOnly: true}
  # DirectoryOrCreate lets the pod start on a node where the DaemonSet has not.
  volumes:
    - name: bysyscall-public
      hostPath: {path: /sys/fs/bpf/bysyscall-pods/broker/public, type: DirectoryOrCreate}
    - name: bysyscall-socket
      hostPath: {path: /run/bysyscall-pods/socket, type: DirectoryOrCreate}
    - name: bysyscall-libraries
      hostPath: {path: /var/lib/bysyscall/lib, type: DirectoryOrCreate}
