matrix[n_subjects, n_slots] weights
  = diag_post_multiply(exp(linked), logged) + diag_post_multiply(linked, 1 - logged);
target += sum(weights .* total);
for (s in 1:n_subjects) {
  int n = own_rows[s];
  int before = first_row[s] - 1;
  vector[n * (n_actions - 1)] odds = exp(
    block(others, before * (n_actions - 1) + 1, 1, n * (n_actions - 1), n_slots) * row(weights, s)'
  );
  vector[n] summed = head(odds, n);
  for (a in 2:(n_actions - 1)) {
    summed = summed + segment(odds, (a - 1) * n + 1, n);
  }
  target += -dot_product(segment(count, before + 1, n), log(1 + summed));
}
