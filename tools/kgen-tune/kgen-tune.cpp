#include "KGen/CAPI/Tools.h"

int main(int argc, char **argv) { return kgen_tune_main(argc, argv); }
