# Runs `lifeboat agent` on every control-plane node of a kubeadm cluster. docs/guides/agent.md says how to install it.
# No image of lifeboat is published. The pod runs the node's own /usr/local/bin/lifeboat, in a stock Debian image.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lifeboat-agent
  namespace: kube-system
data:
  # Name your own bucket. The agents read this file when they start.
  agent.json: |
    {
      "bucket": "my-etcd-backups",
      "schedule": "1h",
      "journal": true
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: lifeboat-agent
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: lifeboat-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lifeboat-agent
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9779"
    spec:
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      tolerations:
        - key: node-role.kubernetes.io/control-plane
          operator: Exists
          effect: NoSchedule
      priorityClassName: system-cluster-critical
      # It needs neither the cluster's network, nor its DNS, nor its API server.
      hostNetwork: true
      dnsPolicy: Default
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      containers:
        - name: agent
          image: docker.io/library/debian:13-slim
          command: [/usr/local/bin/lifeboat, agent]
          # On the host's network, ":9779" is open at every address of the node. It serves only metrics, with no login.
          args: [--kubeadm, --config, /etc/lifeboat/agent.json, --listen, ":9779"]
          envFrom:
            # For AWS_REGION, AWS_ACCESS_KEY_ID and the like. It is optional, since a node may have a role.
            # The executable has the public CAs built in. For a private one, mount it and set AWS_CA_BUNDLE.
            - secretRef:
                name: lifeboat-agent
                optional: true
          ports:
            - name: metrics
              containerPort: 9779
          # /healthz does not fail for an outage of etcd or of the store.
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests:
              cpu: 50m
              memory: 256Mi
            limits:
              memory: 2Gi
          securityContext:
            # Only root can read kubeadm's keys.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - { name: executable, mountPath: /usr/local/bin/lifeboat, readOnly: true }
            - { name: config, mountPath: /etc/lifeboat, readOnly: true }
            - { name: manifests, mountPath: /etc/kubernetes/manifests, readOnly: true }
            - { name: certificates, mountPath: /etc/kubernetes/pki/etcd, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - name: executable
          hostPath: { path: /usr/local/bin/lifeboat, type: File }
        - name: config
          configMap: { name: lifeboat-agent }
        - name: manifests
          hostPath: { path: /etc/kubernetes/manifests, type: Directory }
        # The whole folder, since a mounted file would not show its replacement.
        - name: certificates
          hostPath: { path: /etc/kubernetes/pki/etcd, type: Directory }
        # A drill may write a whole database here.
        - name: scratch
          emptyDir: {}
