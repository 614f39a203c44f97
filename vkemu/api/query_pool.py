"""Query pools, and the order in which a query may be used."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkemu.api.base import DeviceObject, member, traced, usable, whole_number
from vkemu.api.memory import DeviceMemory
from vkemu.api.memory_types import HOST_MEMORY
from vkemu.errors import UnsupportedError, ValidationError
from vkemu.umd.queries import WORD_BYTES, QueryRows, result_bytes, row_shape
from vkemu.umd.vk import QueryPipelineStatistic, QueryResult, QueryType

if TYPE_CHECKING:
    from vkemu.api.device import Device
    from vkemu.kmd.queues import RingQueue

MAX_QUERIES = 1 << 20
WHEN_READY = QueryResult.TYPE_64 | QueryResult.WAIT
_MESH_STATISTICS = 0x800 | 0x1000  # Vulkan has these bits with the feature meshShaderQueries.


class QueryState(Enum):
    NEW = "has never been reset"
    RESET = "has not been used since it was reset"
    USED = "has been used since it was reset"


class QueryUse(NamedTuple):
    """What one command needs of some queries, and how it leaves them."""

    call: str
    pool: QueryPool
    queries: range
    before: tuple[QueryState, ...]
    after: QueryState | None


def follow_queries(uses: Iterable[QueryUse], states: dict[QueryPool, list[QueryState]]) -> Iterator[str]:
    """Play the uses into `states`, and describe each that comes out of turn."""
    for call, pool, queries, before, after in uses:
        if pool not in states:
            states[pool] = list(pool._states)
        for query in queries:
            if (state := states[pool][query]) not in before:
                fix = "Reset it first" if QueryState.RESET in before else "Use it first, or do not wait for it"
                yield f"{call} has query {query} of {pool}, which {state.value}. {fix}."
            states[pool][query] = after or state


class QueryPool(DeviceObject):
    """An occlusion query counts the samples that pass every test, exactly. In timed mode, a timestamp is in cycles."""

    def __init__(
        self,
        device: Device,
        type: QueryType,
        count: int,
        statistics: QueryPipelineStatistic | None,
        label: str | None,
    ) -> None:
        super().__init__(device, label)
        call = "create_query_pool"
        self.type, self.count = member(call, QueryType, type), whole_number(call, "count", count, 1, MAX_QUERIES)
        self.statistics = member(call, QueryPipelineStatistic, 0 if statistics is None else statistics)
        if self.type is QueryType.PIPELINE_STATISTICS and self.statistics & _MESH_STATISTICS:
            raise UnsupportedError("pipeline statistics of task and mesh shaders")
        words, columns = row_shape(self.type, self.statistics)
        if not columns:
            raise ValidationError(f"{call}: {self} would count nothing. Say what it counts with `statistics`.")
        size = self.count * words * WORD_BYTES
        self._memory = DeviceMemory(device, size, device.find_memory_type(HOST_MEMORY), self.label)
        self._rows = QueryRows(self._memory._allocation.address, words, columns)
        self._states = [QueryState.NEW] * self.count  # Once all submitted work has run.
        self._pending: list[tuple[RingQueue, int, range]] = []  # Submissions, each with some queries that it uses.

    @traced
    def reset(self, first_query: int = 0, query_count: int | None = None) -> None:
        """On the host, at once. By default, all the queries from the first on."""
        queries = self._queries("reset", first_query, query_count)
        rows = self._words("reset", queries)
        is_pending = (
            self._states[query] is QueryState.USED and not row[0] for query, row in zip(queries, rows, strict=True)
        )
        if self._is_in_use and any(is_pending):
            self.device._report(f"reset: the queue has yet to finish a query of {self}. Wait for its fence first.")
        rows[:] = 0
        self._states[queries.start : queries.stop] = [QueryState.RESET] * len(queries)

    @traced
    def get_results(
        self, first_query: int = 0, query_count: int | None = None, *, flags: QueryResult = WHEN_READY
    ) -> NDArray[Any] | None:
        """A row for each query: its counts in the order of their flags, then if asked whether it is available.

        Without WAIT, WITH_AVAILABILITY or PARTIAL, it gives None until all are available.
        """
        call = "get_results"
        queries, flags = self._queries(call, first_query, query_count), member(call, QueryResult, flags)
        if QueryResult.WAIT in flags:
            self.device._wait(lambda: not self._are_pending(queries), f"the results of {self}", None, is_polled=True)
            if not self._words(call, queries)[:, 0].all():
                self.device._driver.context.raise_if_lost()
        else:
            self.device._driver.context.let_time_pass()
        words = self._words(call, queries)
        available = words[:, 0] != 0  # Read first: the GPU writes it last.
        if QueryResult.WAIT in flags and not available.all():
            raise ValidationError(
                f"{call}: no submitted command ends query {queries[int(available.argmin())]} of {self}, so this would "
                "never return. Submit one, or leave out QueryResult.WAIT."
            )
        if not (available.all() or flags & (QueryResult.WITH_AVAILABILITY | QueryResult.PARTIAL)):
            return None
        results = words[:, self._rows.columns] * (available | (QueryResult.PARTIAL in flags))[:, None]
        if QueryResult.WITH_AVAILABILITY in flags:
            results = np.column_stack([results, available])
        return np.array(results, f"u{result_bytes(flags)}")

    def _note_submission(self, queue: RingQueue, number: int, queries: Iterable[range]) -> None:
        unfinished = [each for each in self._pending if not each[0].has_retired(each[1])]
        self._pending = unfinished + [(queue, number, each) for each in queries]

    def _are_pending(self, queries: range) -> bool:
        """Work on the pool's other queries may be waiting for the host, so it must not count."""
        return not self.device._driver.context.lost and any(
            used.start < queries.stop and queries.start < used.stop and not queue.has_retired(number)
            for queue, number, used in self._pending
        )

    def _queries(self, call: str, first: int, count: int | None) -> range:
        first = whole_number(call, f"the query of {self}", first, 0, self.count - 1)
        most = self.count - first
        count = most if count is None else whole_number(call, f"the number of queries of {self}", count, 1, most)
        return range(first, first + count)

    def _words(self, call: str, queries: range) -> NDArray[np.uint64]:
        if usable(self.device, call, self, QueryPool)._destroyed:
            raise ValidationError(f"{call}: {self} has been destroyed.")
        return self._memory.map().view(np.uint64).reshape(-1, self._rows.words)[queries.start : queries.stop]

    def _dependencies(self) -> list[DeviceObject]:
        return [self._memory]

    def _release(self) -> None:
        self._memory.destroy()
