apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: webhook-on-all-groups
spec:
  effect: deny
  when: >-
    step.module == 'webhooks' && step.target.kind.endsWith('WebhookConfiguration') && step.after != null &&
    step.after.webhooks.exists(webhook, has(webhook.rules) && webhook.rules.exists(rule,
    '*' in rule.apiGroups))
  message: >-
    A webhook may not intercept every API group. Name the groups that it is for.
