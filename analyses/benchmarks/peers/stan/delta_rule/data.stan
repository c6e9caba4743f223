array[n_steps] matrix[n_lanes, n_actions] chosen, paid, log_count;
array[n_steps] vector[n_lanes] answered;
