#include "KGen/CAPI/Tools.h"

int main(int argc, char **argv) { return kgen_opt_main(argc, argv); }
