apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: foreign-security-policy
spec:
  effect: hold
  when: >-
    'foreign-security-policy' in step.risks
  message: This takes over a Cloud Armor policy that this installation does not own, and replaces its rules.
