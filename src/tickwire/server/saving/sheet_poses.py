"""Gives the riders in a saved world their world coordinates, without touching the live one."""

import numpy as np

from tickwire.game.pose_converter import PoseConverter
from tickwire.game.riders import StoredPose, on_carrier
from tickwire.game.schema.schema import Schema
from tickwire.game.world_frames import Sheets
from tickwire.replication.frame_codec import cells_of, ids_of
from tickwire.server.saving.blob_text import Pause


class SheetPoses:
    """Reads the poses in the exact sheets of one game."""

    def __init__(self, schema: Schema) -> None:
        self._types = {
            type: (
                PoseConverter(shape.pose, shape.lanes_of),
                {field.name: at for at, field in enumerate(shape.fields, 1)},
            )
            for type, shape in enumerate(schema.shapes)
            if shape.pose
        }
        """For each type that can be attached, its converter and each leaf's place in a sheet."""

    def in_world(self, sheets: Sheets, pause: Pause) -> Sheets:
        """The sheets with each rider's position and orientation replaced. It keeps its carrier."""

        def find(id: int) -> StoredPose | None:
            for type in self._types:
                ids = ids_of(sheets[type])
                if (row := int(ids.searchsorted(id))) < len(ids) and ids[row] == id:
                    return self._pose(sheets, type, row)
            return None

        result = list(sheets)
        for type, (converter, places) in self._types.items():
            sheet, fields = list(sheets[type]), converter.fields
            if not (rows := np.flatnonzero(np.frombuffer(sheet[-1], np.int64)).tolist()):
                continue
            leaves = [leaf for leaf in fields.leaves if leaf.name in fields.converted]
            columns = {f.name: cells_of(f.kind, sheet[places[f.name]]).copy() for f in leaves}
            for row in rows:
                world = on_carrier(find, *self._pose(sheets, type, row), 0)
                for name, column in columns.items():
                    column[row] = converter.value(world, fields.cell_of[name])
                pause()
            for name, column in columns.items():
                sheet[places[name]] = column.tobytes()
            result[type] = tuple(sheet)
        return tuple(result)

    def _pose(self, sheets: Sheets, type: int, row: int) -> StoredPose:
        converter, places = self._types[type]
        parts = (cells_of(f.kind, sheets[type][places[f.name]]) for f in converter.fields.leaves)
        return StoredPose(converter, tuple([cell for each in parts for cell in each[row].tolist()]))
