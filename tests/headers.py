"""Compiles an exported header and runs it: on this machine, and on an emulated Cortex-M4F."""

import ctypes
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
from gymnasium import spaces

WARNINGS = shlex.split(
    "-Wall -Wextra -pedantic -Wconversion -Wdouble-promotion -Wshadow -Wfloat-equal -Werror"
)
CORTEX_M4F = shlex.split("-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -O2")
ENTRIES = """
#include "{name}"
{prefix}_state state;
const int sizes[] = {{{PREFIX}_ACTIONS, sizeof state}};
void reset(void) {{ {prefix}_reset(&state); }}
int act(const float* observation, float* action) {{ return {prefix}_act(&state, observation, action); }}
void confidence(const float* observation, float* result) {{ *result = {prefix}_confidence(observation); }}
"""


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def entries(header: Path) -> Path:
    """A source file with a state, and functions of fixed names."""
    prefix = re.search(r"\n\} (\w+)_state;", header.read_text())[1]
    source = header.with_suffix(".c")
    source.write_text(ENTRIES.format(name=header.name, prefix=prefix, PREFIX=prefix.upper()))
    return source


class Host:
    """With an agent's `predict`, so that `evaluate` can close the loop."""

    def __init__(self, header: Path, action_space=None):
        library = header.with_suffix(".so")
        run("cc", "-std=c99", "-O2", *WARNINGS, "-shared", "-fPIC", entries(header), "-o", library, "-lm")
        self._library, self._space = ctypes.CDLL(str(library)), action_space
        self.actions, self._state_size = (ctypes.c_int * 2).in_dll(self._library, "sizes")
        self.reset = self._library.reset
        self.reset()

    @property
    def state(self):
        return bytes((ctypes.c_char * self._state_size).in_dll(self._library, "state"))

    def take_over(self, applied):
        """Resets, with the actuator at `applied`."""
        self.reset()
        (ctypes.c_float * len(applied)).in_dll(self._library, "state")[:] = applied

    def act(self, observation):
        observation, action = np.array(observation, np.float32), np.empty(self.actions, np.float32)
        self.was_good = self._library.act(observation.ctypes, action.ctypes)
        return action

    def confidence(self, observation):
        observation, result = np.array(observation, np.float32), np.empty(1, np.float32)
        self._library.confidence(observation.ctypes, result.ctypes)
        return result[0]

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        if np.any(episode_start):
            self.reset()
        action = self.act(observation).astype(self._space.dtype).reshape(self._space.shape)
        return int(action) if isinstance(self._space, spaces.Discrete) else action, None


class CortexM4F:
    """Runs the functions of a source file under Unicorn. Flash is read-only, and includes what libm adds."""

    FLASH, RAM, SIZE = 0x0800_0000, 0x2000_0000, 0x10_0000
    INPUT, OUTPUT, STACK, END = RAM + 0x8000, RAM + 0x9000, RAM + 0x10000, FLASH + SIZE - 4
    PAINT = b"\xa5" * 0x4000

    def __init__(self, source: Path, functions=("reset", "act", "confidence")):
        import unicorn
        from unicorn import arm_const

        program, image = source.with_suffix(".elf"), source.with_suffix(".bin")
        run(
            *("arm-none-eabi-gcc", *CORTEX_M4F, *WARNINGS, "-nostartfiles", "--specs=nano.specs"),
            f"-Wl,--gc-sections,-Ttext={self.FLASH:#x},-Tdata={self.RAM:#x},--entry=act",
            *(f"-Wl,--undefined={name}" for name in functions),
            *("-ffunction-sections", "-fdata-sections", source, "-o", program, "-lm"),
        )
        symbols = map(str.split, run("arm-none-eabi-nm", "--defined-only", program).splitlines())
        self.symbols = {name: int(address, 16) for address, _, name in symbols}
        text, data, bss = map(int, run("arm-none-eabi-size", program).split()[6:9])
        self.flash, self._static = text + data, data + bss
        self._registers = arm_const
        self._cpu = cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        cpu.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        cpu.mem_map(self.FLASH, self.SIZE, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        cpu.mem_map(self.RAM, self.SIZE)
        for address, sections in ((self.FLASH, ("-j.text", "-j.rodata")), (self.RAM, ("-j.data",))):
            run("arm-none-eabi-objcopy", "-Obinary", *sections, program, image)
            cpu.mem_write(address, image.read_bytes())
        cpu.mem_write(self.STACK - len(self.PAINT), self.PAINT)
        cpu.hook_add(unicorn.UC_HOOK_CODE, self._count)
        self.instructions = 0  # of the last call

    @property
    def ram(self):
        """Static data, and the deepest stack so far."""
        stack = self._cpu.mem_read(self.STACK - len(self.PAINT), len(self.PAINT))
        return self._static + len(stack.lstrip(self.PAINT[:1]))

    def call(self, name, observation=(), outputs=0):
        cpu, self.instructions = self._cpu, 0
        cpu.mem_write(self.INPUT, np.array(observation, "<f4").tobytes())
        values = {"R0": self.INPUT, "R1": self.OUTPUT, "SP": self.STACK, "LR": self.END | 1}
        for register, value in values.items():
            cpu.reg_write(getattr(self._registers, f"UC_ARM_REG_{register}"), value)
        cpu.emu_start(self.symbols[name] | 1, self.END)
        return np.frombuffer(cpu.mem_read(self.OUTPUT, 4 * outputs), "<f4")

    def _count(self, *_):
        self.instructions += 1
