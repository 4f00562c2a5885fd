"""A TCP proxy on loopback, which can add delay and cut its connections."""

import asyncio
import contextlib
import threading


class Proxy:
    def __init__(self, target, rtt=0.0):
        self.rtt, self.carried, self.answers_to_lose = rtt, bytearray(), 0
        self._target, self._writers = target, []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._join, "127.0.0.1"))
        self.port = self._server.sockets[0].getsockname()[1]

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _join(self, reader, writer):
        self._writers.append(writer)
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(writer):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
            self._writers.append(far_writer)
            await asyncio.gather(self._pump(reader, far_writer), self._pump(far_reader, writer))

    async def _pump(self, reader, writer):
        with contextlib.closing(writer):
            while data := await reader.read(1 << 16):
                if self.answers_to_lose and data.startswith(b"HTTP"):
                    self.answers_to_lose -= 1
                    return
                self.carried += data
                if self.rtt:
                    self._loop.call_later(self.rtt / 2, writer.write, data)
                else:
                    writer.write(data)
            await asyncio.sleep(self.rtt)

    def cut(self):
        while self._writers:
            self._loop.call_soon_threadsafe(self._writers.pop().transport.abort)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.cut()
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _stop(self):
        self._server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
