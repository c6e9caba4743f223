matrix[n_lanes, n_actions] beta = rep_matrix(exp(col(linked, 1))[subject], n_actions);
matrix[n_lanes, n_actions] rate = rep_matrix(inv_logit(col(linked, 2))[subject], n_actions);
matrix[n_lanes, n_actions] tau = rep_matrix(col(linked, 3)[subject], n_actions);
// A fourth slot is the initial value. Without one, values start at 0.
matrix[n_lanes, n_actions] value
  = rep_matrix(((n_slots == 4) * col(linked, n_slots))[subject], n_actions);
for (t in 1:n_steps) {
  matrix[n_lanes, n_actions] logits = beta .* value + tau .* log_count[t];
  #include score.stan
  value = value + rate .* (paid[t] - chosen[t] .* value);
}
