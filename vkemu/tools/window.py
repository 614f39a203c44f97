"""Shows frames in a window. OpenGL only carries the finished pixels to the screen."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vkemu.errors import InputError

_INSTEAD = "Use -o FILE.png to write a picture instead."


class Window:
    def __init__(self, title: str, size: tuple[int, int]) -> None:
        try:
            import glfw
            import moderngl
        except ImportError as error:
            raise InputError(
                f"a window needs glfw and moderngl: install vkemu with its [window] extra ({error}). {_INSTEAD}"
            ) from None
        self._glfw, self._size = glfw, size
        with warnings.catch_warnings(record=True) as complaints:  # That is how glfw gives its reasons.
            warnings.simplefilter("always")
            if not glfw.init():
                raise InputError(f"there is no display to open a window on. {_INSTEAD}")
            for hint, value in (
                (glfw.CONTEXT_VERSION_MAJOR, 3),
                (glfw.CONTEXT_VERSION_MINOR, 3),
                (glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE),
                (glfw.OPENGL_FORWARD_COMPAT, True),
            ):
                glfw.window_hint(hint, value)
            self._window = glfw.create_window(*size, title, None, None)
        try:
            if not self._window:
                raise RuntimeError(complaints[-1].message if complaints else "glfw gave no reason")
            glfw.make_context_current(self._window)
            glfw.swap_interval(1)
            self._gl: Any = moderngl.create_context()
            self._texture = self._gl.texture(size, 4)
            self._quad = self._gl.vertex_array(self._gl.program(vertex_shader=_VERTEX, fragment_shader=_FRAGMENT), [])
        except Exception as error:  # moderngl raises plain Exceptions.
            glfw.terminate()
            raise InputError(f"cannot open an OpenGL 3.3 window ({error}). {_INSTEAD}") from None

    def show(self, pixels: NDArray[np.uint8]) -> bool:
        """Show rows of RGBA. Returns False once the user has closed the window or pressed Escape."""
        glfw, gl = self._glfw, self._gl
        width, height = glfw.get_framebuffer_size(self._window)
        scale = min(width / self._size[0], height / self._size[1])
        shown = round(self._size[0] * scale), round(self._size[1] * scale)
        gl.screen.scissor = gl.screen.viewport = 0, 0, width, height
        gl.clear()
        gl.screen.viewport = (width - shown[0]) // 2, (height - shown[1]) // 2, *shown
        self._texture.write(pixels)
        self._texture.use()
        self._quad.render(vertices=3)
        glfw.swap_buffers(self._window)
        glfw.poll_events()
        return not (glfw.window_should_close(self._window) or glfw.get_key(self._window, glfw.KEY_ESCAPE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._glfw.terminate()


_VERTEX = """#version 330
out vec2 uv;
void main() {
    uv = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;
    gl_Position = vec4(uv.x * 2.0 - 1.0, 1.0 - uv.y * 2.0, 0.0, 1.0);
}"""
_FRAGMENT = """#version 330
uniform sampler2D frame;
in vec2 uv;
out vec4 color;
void main() { color = vec4(texture(frame, uv).rgb, 1.0); }"""
