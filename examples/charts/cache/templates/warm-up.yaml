apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-warm-up
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: hook-succeeded
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: warm-up
          image: {{ .Values.image }}
          args: [warm-up]
