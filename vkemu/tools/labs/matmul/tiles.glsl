// Tiles of 16x16, each of which a whole wave holds in its registers. Rows and columns count elements.
#define Left coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
layout(local_size_x = 32) in;

Left left(uint row, uint column) {
    Left tile;
    coopMatLoad(tile, a, SIDE * row + column, SIDE, gl_CooperativeMatrixLayoutRowMajor);
    return tile;
}

Right right(uint row, uint column) {
    Right tile;
    coopMatLoad(tile, b, SIDE * row + column, SIDE, gl_CooperativeMatrixLayoutRowMajor);
    return tile;
}

void store(Sums tile, uint row, uint column) {
    coopMatStore(tile, c, SIDE * row + column, SIDE, gl_CooperativeMatrixLayoutRowMajor);
}
