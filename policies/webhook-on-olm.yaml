apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: webhook-on-olm
spec:
  effect: deny
  when: >-
    step.module == 'webhooks' && step.target.kind.endsWith('WebhookConfiguration') && step.after != null &&
    step.after.webhooks.exists(webhook, has(webhook.rules) && webhook.rules.exists(rule,
    rule.apiGroups.exists(group, group.lowerAscii() == 'operators.coreos.com')))
  message: >-
    A webhook may not intercept operators.coreos.com, or OLM could not repair the cluster's operators.
