apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: loosened-safeguard
spec:
  effect: hold
  when: >-
    'loosened-safeguard' in step.risks
  message: This loosens a safeguard.
