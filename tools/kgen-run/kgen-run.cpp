#include "KGen/CAPI/Tools.h"

int main(int argc, char **argv) { return kgen_run_main(argc, argv); }
