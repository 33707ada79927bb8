groups:
  - name: finance
    owner: {name: Finance, email: finance@example.com}
  - name: marketing
    owner: {name: Marketing, email: marketing@example.com}
  - name: product
    owner: {name: Product, email: product@example.com}
