# yaml-language-server: $schema=../../../schemas/dogu-set.json
apiVersion: trimtab.dev/v1
kind: DoguSet
metadata:
  name: ces
spec:
  namespace: shop
  registry: {path: examples/dogus}
  images: {init: registry.example.com/tools/busybox:1.36}
  globalConfig: {fqdn: shop.example.com, domain: example.com, admin_group: admins}
  dogus:
    database: {version: 1.0.0-1}
    wiki:
      version: 2.3.0-1
      config: {logging/root: INFO}
