% Octave's \, lu and inv, run under the preload.
randn("seed", 1);
for n = [2 7 60 400]
  for a = {randn(n), complex(randn(n), randn(n)), single(randn(n))}
    a = a{1};
    tolerance = 100 * n * eps(class(a));
    b = a(:, 1) + 1;
    x = a \ b;
    assert(norm(a * x - b, 1) <= tolerance * norm(a, 1) * norm(x, 1));
    [l, u, p] = lu(a);
    assert(norm(l * u - p * a, 1) <= tolerance * norm(a, 1));
    x = inv(a);
    assert(norm(x * a - eye(n), 1) <= tolerance * norm(a, 1) * norm(x, 1));
  end
end
[l, u] = lu([0 1e-310; 1e-310 0]);
assert(u, [1e-310 0; 0 1e-310]);
