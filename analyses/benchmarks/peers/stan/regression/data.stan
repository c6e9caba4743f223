// Rows are sorted by subject. `others` holds a subject's rows for one action after another.
int n_rows;
array[n_subjects] int first_row, own_rows;
matrix[n_rows * (n_actions - 1), n_slots] others;
vector[n_rows] count;
matrix[n_subjects, n_slots] total;
vector[n_slots] logged;
