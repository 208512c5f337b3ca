#include "KGen/CAPI/Tools.h"

int main(int argc, char **argv) { return kgen_serve_main(argc, argv); }
