# Another password on every render. trimtab keeps the one that is in use.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ randAlphaNum 24 | quote }}
