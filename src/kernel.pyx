# cython: language_level=3, wraparound=False, cdivision=True, cpow=True
# cython: auto_pickle=False
"""The compiled kernel: one module, built once for each CPU level.

Its parts are included rather than imported so that the compiler can inline across them.
docs/architecture.md describes the whole.
"""

cimport numpy as cnp

cnp.import_array()

include "numeric/memory.pxi"
include "numeric/threads.pxi"
include "numeric/substitution.pxi"

include "design/columns.pxi"
include "design/checksum.pxi"
include "data/gaps.pxi"
include "data/labels.pxi"
include "data/arrow.pxi"
include "data/encode.pxi"
include "design/design.pxi"
include "design/in_place.pxi"
include "design/sparse.pxi"
include "design/block.pxi"
include "design/cells.pxi"
include "design/gram.pxi"
include "design/parameters.pxi"
include "design/product.pxi"
include "design/one_sided.pxi"
include "design/wide.pxi"
include "design/moments.pxi"

include "likelihood/links.pxi"
include "likelihood/families.pxi"
include "likelihood/likelihood.pxi"
include "likelihood/glm.pxi"
include "likelihood/elementwise.pxi"
include "likelihood/custom.pxi"
include "likelihood/joint.pxi"
include "likelihood/counts.pxi"
include "likelihood/beta.pxi"
include "likelihood/multinomial.pxi"
include "likelihood/tweedie.pxi"

include "solver/source.pxi"
include "solver/response.pxi"
include "solver/rows.pxi"
include "solver/cross.pxi"
include "solver/sparse_cross.pxi"
include "solver/step.pxi"
include "solver/constant.pxi"
include "solver/secant.pxi"
include "solver/driver.pxi"
include "solver/fit.pxi"
include "solver/callback.pxi"
include "solver/projection.pxi"
include "solver/column_sums.pxi"

include "many/refit.pxi"
include "many/batch.pxi"
include "many/profile.pxi"

include "data/digest.pxi"
include "api/exports.pxi"

include "penalised/model.pxi"
include "penalised/step.pxi"
include "penalised/fit.pxi"
include "penalised/gradients.pxi"
