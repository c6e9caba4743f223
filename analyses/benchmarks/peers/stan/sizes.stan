int n_steps, n_lanes, n_actions, n_slots;
vector[n_slots] prior_mean, prior_sd;
