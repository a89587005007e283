apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: dogu-removal
spec:
  effect: hold
  when: >-
    'dogu-removal' in step.risks
  message: This takes an application out of service. Its data is kept.
