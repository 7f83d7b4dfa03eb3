extern "C" double cblas_ddot(int, const double*, int, const double*, int);

extern "C" double dot(int count, const double* a, const double* b) { return cblas_ddot(count, a, 1, b, 1); }
