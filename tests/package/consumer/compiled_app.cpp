// A user's program whose job is in other files. It prints "6 6 6".
#include <iostream>
#include <vector>

std::vector<int> run_three_ranks();

int main() {
  const std::vector<int> sums = run_three_ranks();
  std::cout << sums.at(0) << ' ' << sums.at(1) << ' ' << sums.at(2) << '\n';
}
