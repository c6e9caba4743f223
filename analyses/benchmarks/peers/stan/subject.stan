// One subject's delta rule, with a beta for each level of a condition.
data {
  #include sizes.stan
  array[n_lanes] int level;
  #include data.stan
}
parameters {
  vector[n_slots] standard;
}
model {
  vector[n_slots] linked = prior_mean + prior_sd .* standard;
  matrix[n_lanes, n_actions] beta = rep_matrix(exp(linked)[level], n_actions);
  real rate = inv_logit(linked[n_slots - 1]);
  real tau = linked[n_slots];
  matrix[n_lanes, n_actions] value = rep_matrix(0, n_lanes, n_actions);
  target += std_normal_lpdf(standard);
  for (t in 1:n_steps) {
    matrix[n_lanes, n_actions] logits = beta .* value + tau * log_count[t];
    #include score.stan
    value = value + rate * (paid[t] - chosen[t] .* value);
  }
}
