// SPDX-License-Identifier: MIT
/* Solves a sparse system with ViennaCL's conjugate gradients. */
#define CL_TARGET_OPENCL_VERSION 120
#define VIENNACL_WITH_OPENCL
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/linalg/norm_2.hpp>
#include <viennacl/vector.hpp>

#include <cstdio>
#include <map>
#include <vector>

int main()
{
    const unsigned size = 200;
    std::vector<std::map<unsigned, float>> rows(size);
    for (unsigned i = 0; i < size; i++) {
        rows[i][i] = 4;
        if (i > 0)
            rows[i][i - 1] = rows[i - 1][i] = -1;
    }
    viennacl::compressed_matrix<float> matrix(size, size);
    viennacl::copy(rows, matrix);

    viennacl::vector<float> ones = viennacl::scalar_vector<float>(size, 1);
    viennacl::linalg::cg_tag method(1e-6, 50);
    viennacl::vector<float> solution = viennacl::linalg::solve(matrix, ones, method);

    std::printf("%u iterations, norm %a\n", method.iters(),
                float(viennacl::linalg::norm_2(solution)));
    for (unsigned i = 0; i < size; i += 40)
        std::printf("%a\n", float(solution[i]));
}
