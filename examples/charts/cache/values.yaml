image: registry.example.com/shop/cache:1.0
memory: 64Mi
