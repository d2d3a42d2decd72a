# Checks the RDMA ports of one node, without a peer. The pod's log has the verdict and the result.
# Change the lines marked EDIT, and replace my-node with the node's name throughout.
apiVersion: batch/v1
kind: Job
metadata:
  name: rdmabench-my-node
spec:
  # A second try would hide the verdict, which is the exit status: 0 good, 1 bad, 2 not run, 3 cannot tell.
  backoffLimit: 0
  # This ends a Job whose pod is never scheduled. It deletes a running pod, so the pod's own deadline is earlier.
  activeDeadlineSeconds: 1800
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rdmabench-node
    spec:
      restartPolicy: Never
      activeDeadlineSeconds: 600
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/hostname: my-node
      tolerations:
        # A node under suspicion is usually cordoned.
        - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      # The pod then has the GIDs of every RoCE port, and the result has the node's name.
      hostNetwork: true
      securityContext:
        # Only root gets the capabilities below. Remove this line if your nodes' runtime lifts the memlock limit.
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: rdmabench
          image: registry.example.com/rdmabench:0.1.0 # EDIT
          command: [tini, --, sh, -c]
          args:
            - |
              exec 2>&1 # One stream keeps messages out of the middle of the JSON.
              exec rdmabench run node --expect-nics "$NICS" --memory "$MEMORY" -o -
          env:
            # A plugin does not hand out a card that has left the bus, so only this count can show that it is gone.
            - name: NICS
              value: "1" # EDIT: the working ports that the node must have
            - name: MEMORY
              value: host # EDIT: cuda checks the GPUs too; then add all of them to the limits, as nvidia.com/gpu
          resources:
            # With whole CPUs and no separate requests, kubelet's static CPU policy gives the pod cores of its own.
            limits:
              cpu: 4 # EDIT: at least one more than the node has ports
              memory: 4Gi
              rdma/hca_shared_devices_a: 1 # EDIT: the resources that cover all the node's ports
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              # IPC_LOCK lifts the memlock limit. SYS_NICE lets buffers be bound to the NIC's NUMA node.
              add: [IPC_LOCK, SYS_NICE]
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {}
