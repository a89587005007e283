apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: irreversible
spec:
  effect: hold
  when: >-
    'irreversible' in step.risks
  message: Reverting the commit will not undo this.
