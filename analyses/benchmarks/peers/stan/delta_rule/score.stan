target += sum(chosen[t] .* logits)
  - dot_product(answered[t], log(exp(logits) * ones_vector(n_actions)));
