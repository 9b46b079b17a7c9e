"""Twin support vector machines: declare a model, solve it, certify the answer."""
