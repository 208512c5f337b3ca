// Parses the index language, which has Python's syntax and precedence.

#ifndef KGEN_LIB_FRONTEND_PARSER_H
#define KGEN_LIB_FRONTEND_PARSER_H

#include "SourceFile.h"
#include "Syntax.h"

#include <vector>

namespace mlir::kgen::frontend {

/// Parses all of `text`, a place in `source`. Gives null after an error.
const Expr *parseExpression(StringRef text, SourceFile &source,
                            ExprArena &arena);

/// Appends the statements of `text`, one for each line that is not blank.
LogicalResult parseStatements(StringRef text, SourceFile &source,
                              ExprArena &arena,
                              std::vector<Statement> &statements);

} // namespace mlir::kgen::frontend

#endif // KGEN_LIB_FRONTEND_PARSER_H
