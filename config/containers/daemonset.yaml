# One daemon on each node. docs/shared-daemons.md explains the choices.
apiVersion: v1
kind: ConfigMap
metadata:
  name: assetd
data:
  assetd.conf: |
    [memory]
    cap = 1G

    [cache]
    folder = /var/cache/assetd/results
    size = 1G

    [content]
    mount = /srv/game/base/*.pk3
    client_root = /srv/game/mods

    [limits]
    client_bytes = 512M
---
# Some clusters allow the system's own classes only in kube-system.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: assetd
value: 1000000000
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: assetd
spec:
  selector:
    matchLabels:
      app: assetd
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # Two daemons cannot share a socket, so the old daemon stops first.
      maxSurge: 0
      maxUnavailable: 1
  minReadySeconds: 10
  template:
    metadata:
      labels:
        app: assetd
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9737"
    spec:
      # A full node must not evict the daemon that its games need.
      priorityClassName: assetd
      automountServiceAccountToken: false
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The kubelet makes a host's folder for root, and fsGroup does not apply to it.
        - name: folder
          image: assetd:1.2.0
          command: [chown, "7370:7370", /run/assetd]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [CHOWN]}
          volumeMounts:
            - {name: socket, mountPath: /run/assetd}
      containers:
        - name: daemon
          image: assetd:1.2.0
          securityContext: &confined
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            # Twice the cap, since games keep a dead daemon's arena, and room for the heap.
            requests: {cpu: 500m, memory: 2560Mi}
            # And the most that its helpers can take.
            limits: {memory: 3584Mi}
          # The daemon answers only after it has read its mounts and manifests.
          startupProbe:
            exec: &status
              command: [assetctl, status]
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 150
          readinessProbe:
            exec: *status
            timeoutSeconds: 10
          livenessProbe:
            exec: *status
            timeoutSeconds: 10
          volumeMounts:
            - {name: socket, mountPath: /run/assetd}
            - {name: cache, mountPath: /var/cache/assetd}
            - {name: settings, mountPath: /etc/assetd, readOnly: true}
            - {name: content, mountPath: /srv/game, readOnly: true}
        - name: metrics
          image: assetd:1.2.0
          command: [assetd-serve-metrics, "9737"]
          ports:
            - {name: metrics, containerPort: 9737}
          securityContext: *confined
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: socket, mountPath: /run/assetd, readOnly: true}
      volumes:
        - name: socket
          hostPath: {path: /run/assetd, type: DirectoryOrCreate}
        # Above cache.size, since a pod that passes this limit is evicted.
        - name: cache
          emptyDir: {sizeLimit: 1280Mi}
        - name: content
          hostPath: {path: /srv/game, type: Directory}
        - name: settings
          configMap: {name: assetd}
