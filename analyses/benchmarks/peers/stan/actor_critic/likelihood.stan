// Stan's matrices cannot gather and scatter cheaply, so this loops. It stores beta times each
// preference, and takes one exp and one log a trial.
for (lane in 1:n_lanes) {
  real beta = exp(linked[subject[lane], 1]);
  real actor_step = inv_logit(linked[subject[lane], 2]) * square(beta);
  real critic_rate = inv_logit(linked[subject[lane], 3]);
  real marginal_rate = inv_logit(linked[subject[lane], 4]);
  real kept = 1 - marginal_rate;
  array[n_states] vector[n_actions] odds = rep_array(ones_vector(n_actions), n_states);
  array[n_states, n_actions] real preference = rep_array(0.0, n_states, n_actions);
  array[n_states] real state_value = rep_array(0.0, n_states);
  vector[n_actions] marginal = uniform_simplex(n_actions);
  array[length[lane]] real chance;
  for (t in 1:length[lane]) {
    int s = state[lane, t];
    int a = action[lane, t];
    vector[n_actions] weight = odds[s] .* marginal;
    real normaliser = sum(weight);
    real error = beta * reward[lane, t] - preference[s, a] + log(normaliser) - state_value[s];
    chance[t] = weight[a] / normaliser;
    state_value[s] += critic_rate * error;
    preference[s, a] += actor_step * error * (1 - chance[t]);
    odds[s, a] = exp(preference[s, a]);
    marginal = kept * marginal + (marginal_rate / normaliser) * weight;
  }
  target += sum(log(chance));
}
