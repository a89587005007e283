apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: dogu-handover
spec:
  effect: hold
  when: >-
    'dogu-handover' in step.risks
  message: This takes an application away from Cloudogu's operator. Its data is kept.
