# trimtab issues the certificate, and registers the webhook once its backend is ready.
apiVersion: trimtab.dev/v1
kind: Webhook
metadata:
  name: orders.shop.example.com
spec:
  type: Validating
  service: {name: orders-webhook, path: /validate}
  rules:
    - {apiGroups: [shop.example.com], apiVersions: [v1], resources: [orders], operations: [CREATE, UPDATE]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders-webhook
spec:
  selector:
    matchLabels: {app: orders-webhook}
  template:
    metadata:
      labels: {app: orders-webhook}
    spec:
      containers:
        - name: webhook
          image: registry.example.com/shop/orders-webhook:1.0
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: tls, secret: {secretName: orders-webhook-tls}}
---
apiVersion: v1
kind: Service
metadata:
  name: orders-webhook
spec:
  selector: {app: orders-webhook}
  ports:
    - {port: 443, targetPort: 8443}
