/* An MPI of no family that hwtap knows, and a program for it. */
#include <stdio.h>

int MPI_Init(int* argc, char*** argv);
int MPI_Finalize(void);

#ifdef PROGRAM
int main(int argc, char** argv) { return MPI_Init(&argc, &argv) + MPI_Finalize() + (puts("ran") < 0); }
#else
int PMPI_Init(int* argc, char*** argv) { return argc == NULL || argv == NULL; }
int PMPI_Finalize(void) { return 0; }
int PMPI_Initialized(int* flag) { return *flag = 1, 0; }
int PMPI_Get_library_version(char* text, int* length) {
  return *length = snprintf(text, 20, "Acme MPI 1"), 0;
}
int MPI_Init(int* argc, char*** argv) { return PMPI_Init(argc, argv); }
int MPI_Finalize(void) { return PMPI_Finalize(); }
#endif
