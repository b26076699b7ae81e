# A game beside the daemon of daemonset.yaml. Put your own image in place of `game`.
apiVersion: v1
kind: Pod
metadata:
  name: match-1
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    # The daemon lets in the members of this group.
    supplementalGroups: [7370]
    seccompProfile:
      type: RuntimeDefault
  initContainers:
    # assetd_connect fails while there is no daemon, as on a new node or during an update.
    - name: wait
      image: assetd:1.2.0
      command: [sh, -c, "until assetctl status >/dev/null; do sleep 1; done"]
      securityContext: &confined
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts: &socket
        - {name: socket, mountPath: /run/assetd, readOnly: true}
  containers:
    - name: game
      image: game:1.0
      env:
        - {name: ASSETD_SOCKET, value: /run/assetd/assetd.sock}
        # For assetd_options.name. The daemon cannot see a game's pid.
        - name: MATCH
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        # For assetd_options.mounts. It is a path in the daemon's container.
        - {name: MOD, value: /srv/game/mods/red}
      securityContext: *confined
      resources:
        # Assets are charged to the daemon, and not to the game.
        requests: {cpu: 500m, memory: 256Mi}
        limits: {memory: 256Mi}
      volumeMounts: *socket
  volumes:
    # The folder and not the socket, because each daemon makes a new socket.
    - name: socket
      hostPath: {path: /run/assetd, type: Directory}
