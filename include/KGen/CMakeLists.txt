configure_file(Version.h.in Version.h)

set(ops .h.inc -gen-op-decls .cpp.inc -gen-op-defs)
set(dialect .h.inc -gen-dialect-decls .cpp.inc -gen-dialect-defs)
set(enums Enums.h.inc -gen-enum-decls Enums.cpp.inc -gen-enum-defs)

kgen_tablegen(Dialect/KGen/IR/KGenDialect.td ${dialect})
kgen_tablegen(Dialect/KGen/IR/KGenAttrs.td .h.inc -gen-attrdef-decls .cpp.inc -gen-attrdef-defs)
kgen_tablegen(Dialect/KGen/IR/DefinitionOps.td ${ops} ${enums})
kgen_tablegen(Dialect/KGen/IR/DependentOps.td ${ops})
kgen_tablegen(Dialect/KGen/IR/ScalarOps.td ${ops})
kgen_tablegen(Dialect/KGen/IR/RandomOps.td ${ops})
kgen_tablegen(Dialect/KGen/IR/KernelOps.td ${ops})
kgen_tablegen(Dialect/KGen/IR/RangeOps.td ${ops})
kgen_tablegen(Dialect/KGen/IR/ScanOps.td ${ops})
kgen_tablegen(Dialect/KGen/IR/ProgramOps.td ${ops})
kgen_tablegen(Dialect/KGen/IR/CallOps.td ${ops})
kgen_tablegen(Dialect/KGen/Transforms/CallPasses.td .h.inc "-gen-pass-decls -name KGenCall")
kgen_tablegen(Dialect/KGen/Transforms/Passes.td .h.inc "-gen-pass-decls -name KGen")
kgen_tablegen(Dialect/KGen/Transforms/Expansions.td .h.inc "-gen-pass-decls -name KGenExpansion")

kgen_tablegen(Dialect/Tile/IR/TileDialect.td ${dialect})
kgen_tablegen(Dialect/Tile/IR/TileAttrs.td .h.inc -gen-attrdef-decls .cpp.inc -gen-attrdef-defs)
kgen_tablegen(Dialect/Tile/IR/TileTypes.td .h.inc -gen-typedef-decls .cpp.inc -gen-typedef-defs)
kgen_tablegen(Dialect/Tile/IR/SharingOps.td ${ops})
kgen_tablegen(Dialect/Tile/IR/TileOps.td ${ops})
kgen_tablegen(Dialect/Tile/IR/AsyncOps.td ${ops})
kgen_tablegen(Dialect/Tile/IR/OperandOps.td ${ops})
kgen_tablegen(Dialect/Tile/Transforms/Passes.td .h.inc "-gen-pass-decls -name Tile")

kgen_tablegen(Dialect/Ring/IR/RingDialect.td ${dialect})
kgen_tablegen(Dialect/Ring/IR/RingOps.td ${ops})
kgen_tablegen(Dialect/Ring/Transforms/Passes.td .h.inc "-gen-pass-decls -name Ring")

kgen_tablegen(Schedule/ScheduleOps.td ${ops})
kgen_tablegen(Schedule/Passes.td .h.inc "-gen-pass-decls -name KGenSchedule")

kgen_tablegen(Conversion/Passes.td .h.inc "-gen-pass-decls -name KGenConversion")

kgen_tablegen(Tune/Passes.td .h.inc "-gen-pass-decls -name KGenTune")

kgen_tablegen(Dialect/Accel/IR/AccelDialect.td ${dialect})
kgen_tablegen(Dialect/Accel/IR/AccelOps.td ${ops})
kgen_tablegen(Dialect/Accel/Transforms/Passes.td .h.inc "-gen-pass-decls -name Accel")
