#include "KGen/CAPI/Tools.h"

int main(int argc, char **argv) { return kgen_define_main(argc, argv); }
