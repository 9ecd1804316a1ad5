# SPDX-License-Identifier: MIT
# docs/containers.md says what each privilege is for.
apiVersion: v1
kind: Namespace
metadata:
  name: bysyscall
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: bysyscall
  namespace: bysyscall
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: bysyscall
  # A node's old pod must have stopped its hooks before the new one starts them.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: bysyscall
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      # A process that starts while this pod is away is never served, so it runs on every node,
      # and is the last to be evicted.
      tolerations:
        - operator: Exists
      priorityClassName: system-node-critical
      # The daemon serves the pid namespaces below its own.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: hooks
          image: localhost/bysyscall:latest
          imagePullPolicy: IfNotPresent
          command: [serve-node]
          # Options of `bysyscall start`. With files, a kernel without fentry would hook every syscall.
          args: [--calls, "pid,creds,cputime"]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SETUID, SETGID]
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          startupProbe:
            exec: {command: [bysyscall, status]}
            periodSeconds: 5
            timeoutSeconds: 30
            failureThreshold: 60
          livenessProbe:
            exec: {command: [bysyscall, status]}
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 2
          resources:
            requests: {cpu: 10m, memory: 128Mi}
          volumeMounts:
            - {name: run, mountPath: /run}
            - {name: pins, mountPath: /sys/fs/bpf}
            - {name: host-clients, mountPath: /run/bysyscall}
            - {name: broker, mountPath: /run/bysyscall-broker/bpf}
            - {name: libraries, mountPath: /var/lib/bysyscall/lib}
        - name: broker
          image: localhost/bysyscall:latest
          imagePullPolicy: IfNotPresent
          command: [bysyscall, broker]
          # It binds its socket and becomes nobody, which drops every capability. Only its helper,
          # which reads no input, keeps BPF, to make the containers' tables.
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, SETUID, SETGID]
            seccompProfile: {type: RuntimeDefault}
          startupProbe:
            exec: {command: [bysyscall, broker, --check]}
            periodSeconds: 5
            timeoutSeconds: 30
            failureThreshold: 12
          livenessProbe:
            exec: {command: [bysyscall, broker, --check]}
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 2
          resources:
            requests: {cpu: 10m, memory: 16Mi}
          volumeMounts:
            - {name: tables, mountPath: /run/bysyscall-broker/bpf/private/tables}
            - {name: socket, mountPath: /run/bysyscall-broker/socket}
      # Pods bind some of these folders, so nothing ever removes them.
      volumes:
        - name: run
          emptyDir: {medium: Memory}
        - name: pins
          hostPath: {path: /sys/fs/bpf/bysyscall-pods/pins, type: DirectoryOrCreate}
        - name: host-clients
          hostPath: {path: /sys/fs/bpf/bysyscall-pods/host-clients, type: DirectoryOrCreate}
        - name: broker
          hostPath: {path: /sys/fs/bpf/bysyscall-pods/broker, type: DirectoryOrCreate}
        - name: tables
          hostPath: {path: /sys/fs/bpf/bysyscall-pods/broker/private/tables, type: DirectoryOrCreate}
        - name: socket
          hostPath: {path: /run/bysyscall-pods/socket, type: DirectoryOrCreate}
        - name: libraries
          hostPath: {path: /var/lib/bysyscall/lib, type: DirectoryOrCreate}
