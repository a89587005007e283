apiVersion: trimtab.dev/v1
kind: Policy
metadata:
  name: webhook-backend-in-use
spec:
  effect: hold
  when: >-
    step.action == 'delete' && step.target.kind in ['Service', 'Deployment', 'StatefulSet', 'DaemonSet'] &&
    has(facts.webhooks) && facts.webhooks.backends.exists(backend, backend.namespace == step.target.namespace &&
    (step.target.kind == 'Service' ? backend.service == step.target.name :
    backend.workloads == 0 && size(backend.selector) > 0 && backend.selector.all(key,
    step.before.?spec.?template.?metadata.?labels[?key].orValue('') == backend.selector[key])))
  message: >-
    A webhook still calls this. Remove the Webhook too, or point it elsewhere.
