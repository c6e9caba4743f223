int n_states;
array[n_lanes] int length;
array[n_lanes, n_steps] int state, action;
array[n_lanes, n_steps] real reward;
