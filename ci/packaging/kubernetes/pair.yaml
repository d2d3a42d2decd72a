# Measures between two pods on different nodes. Pod 0 is the client, and its log has the table and the result.
# Change the lines marked EDIT, and create the Secret that docs/pods.md describes.
apiVersion: v1
kind: Service
metadata:
  name: rdmabench-pair
spec:
  # A headless Service gives each pod a DNS name, like rdmabench-pair-1.rdmabench-pair.
  clusterIP: None
  selector:
    app.kubernetes.io/name: rdmabench-pair
---
apiVersion: batch/v1
kind: Job
metadata:
  name: rdmabench-pair
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  # A second try would hide the failure. When one pod fails, Kubernetes stops the other.
  backoffLimit: 0
  # This ends a Job whose pods are never scheduled. It deletes running pods, so the pods' own deadline is earlier.
  activeDeadlineSeconds: 1800
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rdmabench-pair
      # EDIT: RoCE needs an interface on the NIC, and SR-IOV needs its VF's network. Name your Multus network here.
      # annotations:
      #   k8s.v1.cni.cncf.io/networks: rdma-network
    spec:
      subdomain: rdmabench-pair
      restartPolicy: Never
      activeDeadlineSeconds: 900
      automountServiceAccountToken: false
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: rdmabench-pair
      securityContext:
        # Only root gets the capabilities below. Remove this line if your nodes' runtime lifts the memlock limit.
        runAsUser: 0
        # This lets the image's own user read the token.
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: rdmabench
          image: registry.example.com/rdmabench:0.1.0 # EDIT
          command: [tini, --, sh, -c]
          args:
            - |
              exec 2>&1 # One stream keeps messages out of the middle of the JSON.
              if [ "$JOB_COMPLETION_INDEX" = 1 ]; then
                exec rdmabench serve --once --token-file /etc/rdmabench/token
              fi
              echo "waiting for $SERVER to start"
              until getent ahosts "$SERVER" >/dev/null; do sleep 1; done
              exec rdmabench run quick --peer "$SERVER" --token-file /etc/rdmabench/token -o -
          env:
            - name: SERVER
              value: rdmabench-pair-1.rdmabench-pair
          resources:
            # With whole CPUs and no separate requests, kubelet's static CPU policy gives the pod cores of its own.
            limits:
              cpu: 4
              memory: 4Gi
              rdma/hca_shared_devices_a: 1 # EDIT: your device plugin's resource, like vpc.amazonaws.com/efa
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # IPC_LOCK lifts the memlock limit. SYS_NICE lets buffers be bound to the NIC's NUMA node.
              add: [IPC_LOCK, SYS_NICE]
          volumeMounts:
            - {name: token, mountPath: /etc/rdmabench, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: token
          secret:
            secretName: rdmabench-token
            # 0440. Kubernetes' default is 0644, for which rdmabench warns that every user can read the token.
            defaultMode: 288
        - name: scratch
          emptyDir: {}
