/* SPDX-License-Identifier: MIT */
#include <lttng-perf/lttng-perf.h>

namespace shop
{
struct basket {
	__attribute__((noinline)) static int total(int items)
	{
		LTTNG_PERF_SCOPE("total");

		if (items % 2)
			throw items;
		return items;
	}
};
} // namespace shop

int main()
{
	int caught = 0;

	for (int i = 0; i < 100; i++) {
		try {
			shop::basket::total(i);
		} catch (int) {
			caught++;
		}
	}
	return caught != 50;
}
