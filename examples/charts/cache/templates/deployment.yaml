apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
        - name: cache
          image: {{ .Values.image }}
          envFrom:
            - secretRef: {name: {{ .Release.Name }}}
          resources:
            limits: {memory: {{ .Values.memory }}}
