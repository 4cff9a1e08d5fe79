"""Write the Parquet and workbook fixtures of tests/it/reading/typed.rs into the current directory."""

import datetime
import shutil
import uuid
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

columns = {
    "decimal": pa.array([Decimal("1.125"), None, Decimal("-2.375")], pa.decimal128(38, 18)),
    "float32": pa.array([0.5, -99.9, 0.1], pa.float32()),
    "float16": pa.array(np.array([0.5, -99.9, 2], np.float16)),
    "identifier": pa.array([2**63 + 1, 2**63 + 2, None], pa.uint64()),
    "code": ["250.10", "250.1", "007"],
    "country": ["NA", None, "DE"],
    "uuid": pa.array([uuid.UUID(int=value).bytes for value in (0x1, 0x100, 0x20)], pa.uuid()),
    "duration": pa.array([1500, 3000, 7500], pa.duration("ms")),
    "compressed": pa.array(["z", "a", "z"]).dictionary_encode(),
}
pq.write_table(pa.table(columns), "types.parquet", compression="brotli", write_statistics=False)
pq.write_table(pa.table({"duration": pa.array([6], pa.duration("s"))}), "seconds.parquet")

grade = pd.Categorical(["high", "low", "medium", "high", "low", "medium"], ["low", "unused", "medium", "high"], True)
pd.DataFrame({"grade": grade, "y": [9.0, 1, 5, 4, 7, 2]}).to_parquet("ordered.parquet", row_group_size=4)

shutil.rmtree("dataset", ignore_errors=True)
table = pa.table({"site": ["a b", None, "a b"], "year": [2020, 2020, 2021], "y": [1.0, 2.0, 3.0]})
pq.write_to_dataset(table, "dataset", partition_cols=["year", "site"], basename_template="part-{i}.parquet")
open("dataset/_SUCCESS", "w").close()

workbook = openpyxl.Workbook()
for row in [
    ["Survey"],
    ["group", "amount", "code", "status", "time"],
    [None, None, None, None, None],
    ["a", 1.125, "01", "ok", datetime.time(6)],
    [None, "0,5", "1", "#N/A", datetime.timedelta(hours=36)],
    ["b", "#DIV/0!", "02", "bad", None],
    [None, 3, "01", "ok", datetime.time(12)],
]:
    workbook.active.append(row)
for merged_range in ["A1:E1", "A2:A3", "A4:A5", "A6:A7"]:
    workbook.active.merge_cells(merged_range)
workbook.save("cells.xlsx")
