apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: foreign-node-policy
spec:
  effect: hold
  when: >-
    'foreign-node-policy' in step.risks
  message: This replaces a Cloud Armor policy that trimtab did not attach.
