"""Lays a program out afresh. Each rewrite leaves its syntax tree as it is."""

import libcst as cst

from tests.differential.writing import Dice

# What a reader of text would take for code.
_COMMENTS = (
    "# loss.backward(); optimizer.step()",
    "# with torch.no_grad(): x += 1",
    "# class Old(nn.Module): def forward(self, x): return x.detach()",
    "# größer: " + "padding " * 300,
)


class _Layout(cst.CSTTransformer):
    def __init__(self, dice: Dice):
        super().__init__()
        self.dice = dice

    def visit_FormattedString(self, node):
        return False


class Spacing(_Layout):
    def gap(self):
        return cst.SimpleWhitespace(self.dice.pick("", " ", " ", "  "))

    def leave_Call(self, _, node):
        return node.with_changes(whitespace_after_func=self.gap())

    def leave_Subscript(self, _, node):
        return node.with_changes(whitespace_after_value=self.gap())

    def leave_Dot(self, _, node):
        return cst.Dot(self.gap(), self.gap())

    def leave_AssignEqual(self, _, node):
        return cst.AssignEqual(self.gap(), self.gap())

    def leave_AugAssign(self, _, node):
        return node.with_changes(operator=type(node.operator)(self.gap(), self.gap()))

    def leave_Module(self, _, node):
        return node.with_changes(default_indent=self.dice.pick("\t", "  ", "        "))


class Wrapping(_Layout):
    def leave_Call(self, _, node):
        return node.with_changes(whitespace_before_args=cst.ParenthesizedWhitespace())

    def leave_LeftSquareBracket(self, _, node):
        return cst.LeftSquareBracket(cst.ParenthesizedWhitespace())

    def leave_AugAssign(self, _, node):
        continued = cst.SimpleWhitespace(" \\\n    ")
        return node.with_changes(operator=node.operator.with_changes(whitespace_before=continued))

    def leave_Assign(self, _, node):
        value = node.value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        return node.with_changes(value=value)


class OneLineBodies(_Layout):
    def leave_IndentedBlock(self, _, node):
        if not all(isinstance(line, cst.SimpleStatementLine) for line in node.body):
            return node
        return cst.SimpleStatementSuite([each for line in node.body for each in line.body])


class Comments(_Layout):
    def leave_SimpleStatementLine(self, _, node):
        above, beside = (cst.Comment(self.dice.choice(_COMMENTS)) for _ in range(2))
        return node.with_changes(
            leading_lines=[cst.EmptyLine(indent=self.dice.chance(0.5), comment=above)],
            trailing_whitespace=cst.TrailingWhitespace(cst.SimpleWhitespace("  "), beside),
        )


LAYOUTS = {
    "spacing": Spacing,
    "wrapping": Wrapping,
    "comments": Comments,
    "one-line bodies": OneLineBodies,
}
