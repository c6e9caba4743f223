// Subjects vary normally around a mean. The likelihood reads `linked`, which is by subject and
// slot on the log, logit or own scale, and adds to the target.
data {
  #include sizes.stan
  int n_subjects;
  array[n_lanes] int subject;
  vector[n_slots] centred;
  #include data.stan
}
parameters {
  vector[n_slots] group_mean;
  vector<lower=0>[n_slots] spread;
  matrix[n_subjects, n_slots] coordinates;
}
model {
  vector[n_slots] inner_scale = 1 + centred .* (spread - 1);
  vector[n_slots] outer_scale = prior_sd .* spread ./ inner_scale;
  vector[n_slots] origin = prior_mean + prior_sd .* (1 - centred) .* group_mean;
  matrix[n_subjects, n_slots] linked
    = rep_matrix(origin', n_subjects) + diag_post_multiply(coordinates, outer_scale);
  target += std_normal_lpdf(group_mean) + std_normal_lpdf(spread) + n_slots * log(2);
  for (slot in 1:n_slots) {
    target += normal_lpdf(col(coordinates, slot) | centred[slot] * group_mean[slot], inner_scale[slot]);
  }
  #include likelihood.stan
}
