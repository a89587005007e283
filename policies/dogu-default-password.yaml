apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: dogu-default-password
spec:
  effect: hold
  when: >-
    'dogu-default-password' in step.risks
  message: This publishes a login whose administrator may have a well-known password. Change that first.
