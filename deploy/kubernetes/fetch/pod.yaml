# Written by `cotick deploy kubernetes`.
apiVersion: v1
kind: Pod
metadata:
  name: cotick-vehicle-road-fetch
  labels:
    app.kubernetes.io/name: cotick
    app.kubernetes.io/instance: cotick-vehicle-road
    app.kubernetes.io/component: fetch
spec:
  restartPolicy: Never
  hostname: fetch
  subdomain: cotick-vehicle-road
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    fsGroup: 10001
    seccompProfile:
      type: RuntimeDefault
  containers:
  - name: fetch
    image: localhost/cotick-vehicle-road
    imagePullPolicy: IfNotPresent
    command:
    - sleep
    - "3600"
    volumeMounts:
    - name: results
      mountPath: /data
    resources:
      requests:
        cpu: "100m"
        memory: "128Mi"
      limits:
        cpu: "1000m"
        memory: "256Mi"
    securityContext:
      runAsUser: 10001
      runAsGroup: 10001
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
  volumes:
  - name: results
    persistentVolumeClaim:
      claimName: cotick-vehicle-road
